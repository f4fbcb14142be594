"""A pytest plugin: give a peer's tests our classes, and record how each test ended.

A test that passes without running any of our code says nothing about us, and is not recorded.
"""

import json
import os
import sys
from pathlib import Path

import pytest

import briskfit
from briskfit import _switch

_OURS = str(Path(briskfit.__file__).parent) + os.sep
_outcomes = {}
_reached = set()


def pytest_addoption(parser):
    parser.addoption("--outcomes", type=Path, help="The JSON file to write.")
    parser.addoption("--failed-only", action="store_true", help="Rerun that file's failures.")
    parser.addoption("--any-wording", action="store_true", help="Accept any message.")


def _refuse_downloads(event, arguments):
    if event == "urllib.Request":
        pytest.skip("the test would download data")


def _without_match(expect):
    return lambda *arguments, match=None, **keywords: expect(*arguments, **keywords)


def pytest_configure(config):
    if config.option.any_wording:
        pytest.raises, pytest.warns = _without_match(pytest.raises), _without_match(pytest.warns)
    os.environ["SKLEARN_SKIP_NETWORK_TESTS"] = "1"
    sys.addaudithook(_refuse_downloads)
    briskfit.patch(*config.args)
    if config.option.failed_only:
        _outcomes.update(json.loads(config.option.outcomes.read_text()))


def _name(node_id):
    return node_id.partition("::")[2]


def pytest_collection_modifyitems(config, items):
    if config.option.failed_only:
        items[:] = [item for item in items if _outcomes.get(_name(item.nodeid))]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    def watch(frame, event, argument):
        file = frame.f_code.co_filename
        if file.startswith(_OURS) and file != _switch.__file__:
            _reached.add(item.nodeid)
            sys.settrace(None)

    sys.settrace(watch)
    try:
        return (yield)
    finally:
        sys.settrace(None)


def pytest_runtest_logreport(report):
    """An outcome is the reason for a failure, or empty for a pass."""
    if report.failed:
        crash = getattr(report.longrepr, "reprcrash", None)
        _outcomes[_name(report.nodeid)] = str(crash or report.longrepr)
    elif report.when == "call" and report.passed and report.nodeid in _reached:
        _outcomes[_name(report.nodeid)] = ""


def pytest_sessionfinish(session):
    session.config.option.outcomes.write_text(json.dumps(_outcomes, indent=1))
