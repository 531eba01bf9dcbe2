"""What evaluates circuits."""

from typing import Literal

from qsift.config.base import Section


class BackendConfig(Section):
    """Exact simulation."""

    name: Literal["exact"]
