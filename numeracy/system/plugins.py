"""The user's own code, named by import path."""

import pkgutil
import sys
from pathlib import Path
from typing import Any

from numeracy.errors import UserError


def is_import_path(name: str) -> bool:
    return "." in name or ":" in name


def import_object(path: str, what: str) -> Any:
    """Import `package.module.Name` or `package.module:Name`, also from the working directory."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        return pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError, SyntaxError) as error:
        raise UserError(
            f"Cannot import the {what} '{path}': {error}. Write it as module.Name, with the module "
            "installed or in the working directory."
        ) from error
