from markerlens.settings import *  # noqa: F403
