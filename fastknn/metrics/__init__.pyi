from .exports import *  # noqa: F403
