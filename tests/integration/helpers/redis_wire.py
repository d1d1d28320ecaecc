"""The Redis protocol, strictly read, and sharing no code with the product."""

import dataclasses


@dataclasses.dataclass
class Error:
    text: str


def encode(*words):
    words = [word if isinstance(word, bytes) else str(word).encode() for word in words]
    return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(word), word) for word in words)


class Client:
    def __init__(self, daemon):
        """`daemon` is anything that has connect()."""
        self.socket = daemon.connect()
        self.input = self.socket.makefile("rb")

    def close(self):
        self.input.close()
        self.socket.close()

    def send(self, data):
        self.socket.sendall(data)

    def ask(self, *words):
        self.send(encode(*words))
        return self.read()

    def read(self):
        line = self.input.readline()
        if not line.endswith(b"\r\n"):
            raise EOFError(line)
        kind, text = chr(line[0]), line[1:-2].decode()
        if kind == "_" or line == b"$-1\r\n":
            return None
        if kind == "$":
            data = self.input.read(int(text) + 2)
            if len(data) < int(text) + 2:
                raise EOFError(data)
            assert data.endswith(b"\r\n")
            return data[:-2].decode()
        if kind == "*":
            return [self.read() for _ in range(int(text))]
        if kind == "%":
            return {self.read(): self.read() for _ in range(int(text))}
        return {"+": str, "-": Error, ":": int}[kind](text)

    def hung_up(self):
        try:
            return self.input.read(1) == b""
        except ConnectionResetError:  # it closed with some of our bytes unread
            return True
