"""JSON-RPC error codes, and a check for them."""

import contextlib

import pytest

from .client import RpcError

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
TASK_NOT_FOUND = -32001
TASK_NOT_CANCELABLE = -32002
PUSH_NOT_SUPPORTED = -32003
UNSUPPORTED_OPERATION = -32004
CONTENT_TYPE_NOT_SUPPORTED = -32005
VERSION_NOT_SUPPORTED = -32009


@contextlib.contextmanager
def refused(code, *words):
    """The block must raise an RpcError with this code, whose message holds all `words`."""
    with pytest.raises(RpcError) as caught:
        yield caught
    assert caught.value.code == code, caught.value
    for word in words:
        assert word in caught.value.message
