from pathlib import Path

import pytest

import offhand

KERNELS = Path(__file__).with_name("kernels.cu")


@pytest.fixture(scope="session")
def device() -> offhand.Device:
    """The plain CPU, or a fake GPU."""
    return offhand.default_device()


@pytest.fixture(scope="session")
def module(device: offhand.Device) -> offhand.Module:
    return device.compile(KERNELS)


@pytest.fixture(scope="session")
def saxpy(module: offhand.Module) -> offhand.Kernel:
    return module.kernel("saxpy")


@pytest.fixture
def gpu(device: offhand.Device) -> offhand.Device:
    if device.backend == "host":
        pytest.skip("it needs a GPU, real or fake")
    return device
