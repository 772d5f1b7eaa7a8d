import pytest
import torch

from sals_ros.runtime.pointwise import replace_linear_layers


@pytest.fixture
def module():
    return torch.nn.Sequential(torch.nn.Linear(5, 7), torch.nn.Linear(7, 3, bias=False))


def test_pointwise_layers_match_linear_layers(module):
    tokens = torch.rand(2, 4, 6, 5)
    torch.testing.assert_close(replace_linear_layers(module)(tokens), module(tokens))


def test_original_module_is_unchanged(module):
    replace_linear_layers(module)
    assert type(module[0]) is torch.nn.Linear
