from .conversion import convert as convert
from .run import Trained as Trained
from .run import train as train
