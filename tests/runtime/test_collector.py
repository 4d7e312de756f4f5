"""Loading pauses the cycle collector, and must leave it as it was."""

import gc
import os

import pytest

from tokkit._runtime.allocation import collector_paused


@pytest.mark.parametrize("switch", [gc.enable, gc.disable])
def test_the_collector_is_left_as_it_was(switch):
    switch()
    try:
        with pytest.raises(KeyError), collector_paused(), collector_paused():
            assert not gc.isenabled()
            raise KeyError
        assert gc.isenabled() == (switch is gc.enable)
    finally:
        gc.enable()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_that_is_forked_during_the_pause_collects():
    with collector_paused():
        if not (child := os.fork()):
            os._exit(not gc.isenabled())
    assert os.waitpid(child, 0)[1] == 0
