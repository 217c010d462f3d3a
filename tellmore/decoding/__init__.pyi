from .decoders import PAPER_DECODERS as PAPER_DECODERS
from .decoders import Decoder as Decoder
from .decoders import plan_runs as plan_runs
from .decoders import register_decoder as register_decoder
from .generation import DEFAULT_MODEL as DEFAULT_MODEL
from .generation import generate_texts as generate_texts
from .generation import load_model as load_model
