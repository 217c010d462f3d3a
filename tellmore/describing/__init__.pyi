from .descriptions import describe as describe
from .images import ImageInContext as ImageInContext
from .results import Candidate as Candidate
from .results import Described as Described
from .results import Descriptions as Descriptions
