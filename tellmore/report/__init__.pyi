from .exhibits import Exhibit as Exhibit
from .study import render_study as render_study
from .study import summary as summary
