"""Values as the files of others hold them."""

import base64
import json

import numpy as np


def packed(values, kind="<f4"):
    return base64.b64encode(np.array(values, kind).tobytes()).decode()


def json_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)
