import pytest

from kimo.compat import version_problem


@pytest.mark.parametrize("version", ["3.8.2", "3.8.10", "3.10.0", "4.0.0b1"])
def test_a_recent_ctfd_is_accepted(version):
    assert version_problem(version) is None


@pytest.mark.parametrize("version", ["2.9.9", "3.7.7", "3.8.1"])
def test_an_old_ctfd_is_told_what_it_needs(version):
    assert f"3.8.2 or later, and this is {version}" in version_problem(version)
