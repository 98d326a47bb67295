"""Names and helpers are those that Python has."""

import importlib
import sys

import numpy as np
import pytest

import tepal

GAIN = 2


def scale(x: tepal.i32):
    return x * GAIN


def test_the_callers_names_do_not_count():
    GAIN = 100  # noqa: F841
    assert tepal.kernel(scale)(3) == 6


def test_a_class_body_is_seen_by_annotations_alone(define, agree):
    kernel = define("""
        GAIN, SIZE, _Filters__bias, __bias = 2, 9, 1, 50
        class Filters:
            GAIN, SIZE = 100, 2
            @kernel
            def f(a: "i32[SIZE]"):
                return a[1] * GAIN + __bias
        f = Filters.f
        """)
    agree(kernel, np.int32([1, 3]))


def test_a_name_that_the_defining_function_sets_later_is_read_later(define, agree):
    kernel = define("""
        def make():
            gain = 1
            @kernel
            def inner(x: i32):
                return x * gain
            gain = 5
            return inner
        f = make()
        """)
    agree(kernel, np.int32(3))


def test_lambdas_methods_and_wrapped_functions_are_helpers(define, agree):
    kernel = define("""
        import functools
        def doubled(function):
            @functools.wraps(function)
            def wrapper(*arguments, **keywords):
                return 2 * function(*arguments, **keywords)
            return wrapper
        @doubled
        def add(x, y=1):
            return x + y
        rotate = lambda x, n: x >> n | x << 8 - n
        halve = functools.partial(rotate, n=1)
        @kernel
        def f(x: u8):
            return add(x, y=halve(x)), rotate(*(x, 3))
        """)
    agree(kernel, np.uint8(77))


@pytest.fixture
def helpers(tmp_path, monkeypatch):
    """A module that was imported with a gain of 2."""
    (tmp_path / "some_helpers.py").write_text("def gain(x):\n    return x * 2\n")
    monkeypatch.syspath_prepend(tmp_path)
    yield importlib.import_module("some_helpers")
    del sys.modules["some_helpers"]


def edit(module):
    with open(module.__file__, "w") as file:
        file.write("def gain(x):\n    return x * 500\n")


def test_a_helper_is_the_one_that_was_imported(helpers):
    @tepal.kernel
    def f(x: tepal.i32):
        return helpers.gain(x)

    edit(helpers)
    assert f(3) == 6


def test_a_helper_whose_text_is_lost_is_refused(helpers):
    edit(helpers)

    @tepal.kernel
    def f(x: tepal.i32):
        return helpers.gain(x)

    with pytest.raises(tepal.TepalError, match=r"some_helpers\.py:1:1.*has changed since it was imported"):
        f(3)


@pytest.mark.parametrize("file", ["some_helpers.py", "some_helpers/__init__.py"])
def test_each_folder_has_its_own_modules_as_they_are_now(helpers, tmp_path, file):
    for folder, gain in (("a", 3), ("b", 5), ("a", 7)):
        (path := tmp_path / folder / file).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"def gain(x):\n    return x * {gain}\n")
        text = (
            "import tepal, some_helpers\n@tepal.kernel\ndef f(x: tepal.i32):\n    return some_helpers.gain(x)"
        )
        (tmp_path / folder / "k.py").write_text(text)
        assert tepal.run(tmp_path / folder / "k.py", {"x": 1}).outputs["result0"] == gain
    assert sys.modules["some_helpers"] is helpers
