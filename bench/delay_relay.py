"""A loopback relay that delays every request, to simulate network latency."""

import asyncio
import contextlib
import threading
import time


class DelayRelay:
    """Listens on a free port, and forwards each connection to `target_port`."""

    def __init__(self, target_port: int, delay: float) -> None:
        self.target_port = target_port
        self.delay = delay
        loop = asyncio.new_event_loop()
        server = loop.run_until_complete(
            asyncio.start_server(self.relay_connection, "127.0.0.1", 0)
        )
        self.port: int = server.sockets[0].getsockname()[1]
        threading.Thread(target=loop.run_forever, daemon=True).start()

    async def relay_connection(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        with contextlib.suppress(OSError), contextlib.closing(writer):
            target_reader, target_writer = await asyncio.open_connection(
                "127.0.0.1", self.target_port
            )
            await asyncio.gather(
                copy_stream(reader, target_writer, self.delay),
                copy_stream(target_reader, writer, 0),
            )


async def copy_stream(
    reader: asyncio.StreamReader, writer: asyncio.StreamWriter, delay: float
) -> None:
    """Writes each chunk `delay` seconds after it arrives, so delays do not accumulate."""
    queue: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue()

    async def write_chunks() -> None:
        while (chunk := await queue.get())[1]:
            await asyncio.sleep(chunk[0] - time.monotonic())
            writer.write(chunk[1])
        writer.close()

    writer_task = asyncio.create_task(write_chunks())
    with contextlib.suppress(OSError):
        while data := await reader.read(65536):
            queue.put_nowait((time.monotonic() + delay, data))
    queue.put_nowait((0, b""))
    await writer_task
