from .files import Verification as Verification
from .files import verify as verify
from .files import verify_demo as verify_demo
from .files import verify_text as verify_text
from .verifier import Verifier as Verifier
