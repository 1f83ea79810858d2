"""Carries connections over the link: from loopback ports to the platform's services, and back."""

import _socket as socket  # `socket` itself is slow to import

from lamarck_boot import wire
from lamarck_boot.light import partial
from lamarck_boot.loop import Loop
from lamarck_boot.wire import Kind

PORTS = {"models": 7101, "agent_api": 7102, "egress": 7103}


class Relay:
    def __init__(self, loop: Loop, services: list[str]) -> None:
        self._loop = loop
        self._connections: dict[int, _Connection] = {}
        self._last_stream = self._outbound = 0
        self._listeners = {service: socket.socket() for service in services}
        for service, listener in self._listeners.items():
            listener.bind(("127.0.0.1", PORTS[service]))
            listener.listen(1024)
            listener.setblocking(False)
        loop.on_frame = self._on_frame
        self._listen()

    def _listen(self) -> None:
        """Past the limit, new connections wait in the backlog."""
        for service, listener in self._listeners.items():
            if self._outbound < wire.MAX_CONNECTIONS:
                self._loop.readers[listener.fileno()] = partial(self._accept, service)
            else:
                self._loop.readers.pop(listener.fileno(), None)

    def _accept(self, service: str) -> None:
        try:
            descriptor, _ = self._listeners[service]._accept()  # type: ignore[attr-defined]
        except OSError:
            return
        peer = socket.socket(fileno=descriptor)
        stream = self._last_stream = self._last_stream + 1
        self._connections[stream] = _Connection(self._loop, stream, peer, self)
        self._outbound += 1
        self._loop.send(Kind.OPEN, stream, service.encode())
        self._listen()

    def _dial(self, stream: int, port: int) -> None:
        try:
            peer = socket.socket()
        except OSError:
            self._loop.send(Kind.CLOSE, stream)
            return
        peer.setblocking(False)
        peer.connect_ex(("127.0.0.1", port))  # a refusal shows at the first read
        self._connections[stream] = _Connection(self._loop, stream, peer, self)

    def forget(self, stream: int) -> None:
        del self._connections[stream]
        self._outbound -= stream < wire.FIRST_INBOUND
        self._listen()

    def _on_frame(self, kind: int, stream: int, payload: bytes) -> None:
        if kind == Kind.OPEN:
            self._dial(stream, wire.COUNT.unpack(payload)[0])
        elif connection := self._connections.get(stream):
            connection.on_frame(kind, payload)


class _Connection:
    """Lasts until the platform closes it, so that both ends agree on how many are open."""

    def __init__(self, loop: Loop, stream: int, peer: socket.socket, relay: Relay) -> None:
        self._loop, self._stream, self._peer, self._relay = loop, stream, peer, relay
        self._credit = wire.WINDOW
        self._undelivered = bytearray()
        self._reading = self._writing = True
        self._closed_above = False
        peer.setblocking(False)
        peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._update()

    def on_frame(self, kind: int, payload: bytes) -> None:
        if kind == Kind.DATA and self._writing:
            self._undelivered += payload
        elif kind == Kind.CREDIT:
            self._credit += wire.COUNT.unpack(payload)[0]
        elif kind == Kind.CLOSE:
            self._closed_above = True
            self._reading = False
        self._update()

    def _read(self) -> None:
        try:
            data = self._peer.recv(min(self._credit, wire.MAX_PAYLOAD))
        except BlockingIOError:
            return
        except OSError:
            self._give_up()
        else:
            self._credit -= len(data)
            self._reading = bool(data)
            self._loop.send(Kind.DATA if data else Kind.EOF, self._stream, data)
        self._update()

    def _write(self) -> None:
        try:
            sent = self._peer.send(self._undelivered)
        except BlockingIOError:
            return
        except OSError:
            self._give_up()
        else:
            del self._undelivered[:sent]
            self._loop.send(Kind.CREDIT, self._stream, wire.COUNT.pack(sent))
        self._update()

    def _give_up(self) -> None:
        self._reading = self._writing = False
        self._undelivered.clear()
        self._loop.send(Kind.CLOSE, self._stream)

    def _update(self) -> None:
        descriptor = self._peer.fileno()
        self._loop.readers.pop(descriptor, None)
        self._loop.writers.pop(descriptor, None)
        if self._reading and self._credit:
            self._loop.readers[descriptor] = self._read
        if self._undelivered:
            self._loop.writers[descriptor] = self._write
        elif self._closed_above:
            self._peer.close()
            self._relay.forget(self._stream)
