from .interface import Backend as Backend
from .interface import Capability as Capability
from .interface import Completion as Completion
from .interface import ModelOptions as ModelOptions
from .interface import Question as Question
from .interface import Request as Request
from .interface import Run as Run
from .models import register_backend as register_backend
