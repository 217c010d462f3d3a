from .generation import DEFAULT_MODEL as DEFAULT_MODEL
from .generation import generate_texts as generate_texts
from .generation import load_model as load_model
from .presets import PAPER_DECODERS as PAPER_DECODERS
from .presets import Decoder as Decoder
from .presets import plan_runs as plan_runs
