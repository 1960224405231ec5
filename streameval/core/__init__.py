"""The compiled core. `__init__.pyi` says what it offers.

It is installed beside the package and not inside it, so that Python finds it even when it is
started in a clone, whose folder of the package comes first on the path.
"""

from _streameval_core import *  # noqa: F403
