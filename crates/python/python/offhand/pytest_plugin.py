"""The `offhand_device` fixture. Installing the package gives it to pytest."""

import os
from collections.abc import Generator

import pytest

import offhand

_CHECKED = "checked"


def _names() -> list[str]:
    """The checked CPU; then the GPU that OFFHAND_DEVICE names, or else each one present."""
    if chosen := os.environ.get("OFFHAND_DEVICE"):
        return [_CHECKED] if chosen in ("host", "host:0") else [_CHECKED, chosen]
    gpus = [device.id for device in offhand.devices() if device.backend != "host"]
    # Asking for one of these fails with the reason, where leaving it out would pass in silence.
    broken = [name for name, (state, _) in offhand.backends().items() if state == "unusable"]
    return [_CHECKED, *gpus, *broken]


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "offhand_device_name" in metafunc.fixturenames:
        metafunc.parametrize("offhand_device_name", _names(), scope="session")


@pytest.fixture(scope="session")
def offhand_device(offhand_device_name: str) -> offhand.Device:
    """Runs a test on the CPU in checking mode, and on each GPU."""
    if offhand_device_name == _CHECKED:
        return offhand.device("host", check=True)
    return offhand.device(offhand_device_name)


@pytest.hookimpl(wrapper=True)
def pytest_pyfunc_call(pyfuncitem: pytest.Function) -> Generator[None, object, object]:
    """Fails the test that queued a failing kernel, and not the next one."""
    device = pyfuncitem.funcargs.get("offhand_device")
    try:
        return (yield)
    except KeyboardInterrupt:
        device = None
        raise
    finally:
        if isinstance(device, offhand.Device):
            device.synchronize()
