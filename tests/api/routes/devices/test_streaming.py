import asyncio

from radiomap.api.routes.devices import streaming


def collect_chunks(pages):
    async def iter_pages():
        for page in pages:
            yield page

    async def read_response():
        response = streaming.create_sse_response(
            iter_pages(), lambda number: streaming.format_sse_message({"n": number}), "7"
        )
        return [chunk async for chunk in response.body_iterator]

    return asyncio.run(read_response())


def test_messages_of_one_page_are_written_as_one_chunk():
    assert collect_chunks([(), (1, 2), ()]) == [
        b": listening\nid: 7\n\n",
        b'data: {"n":1}\n\ndata: {"n":2}\n\n',
    ]


def test_idle_stream_sends_ping(monkeypatch):
    monkeypatch.setattr(streaming, "PING_INTERVAL_S", -1)
    assert collect_chunks([()])[1:] == [b": ping\n\n"]
