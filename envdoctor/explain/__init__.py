"""From a log to the likely causes of its first real error.

Importing this package binds the name `envdoctor.explain`, which users call as a function. So the package is callable.
"""

import sys
import types

from ..interactive import explain as _explain


class _CallablePackage(types.ModuleType):
    __call__ = staticmethod(_explain)


sys.modules[__name__].__class__ = _CallablePackage
