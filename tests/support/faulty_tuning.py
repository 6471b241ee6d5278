"""An evaluator for which one option's values hang or crash the worker."""

import os
import time

from nmc.tools.tune.evaluation import Evaluator


class Faulty(Evaluator):
    def __call__(self, candidate):
        match candidate.options.get("product1.tile_n"):
            case 1:
                time.sleep(600)
            case 2:
                os.abort()
        return super().__call__(candidate)
