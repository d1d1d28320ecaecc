import os

import redis

from manual import doc_blocks

from .base import Server

REDIS_SERVER = os.environ.get("REDIS_SERVER", "redis-server")


class Redis(Server):
    """Safe for sequences, unless its flags say otherwise."""

    type = "redis"
    counter_prefix = "id:"
    unreachable = (OSError, redis.RedisError)

    def __init__(self, folder, *flags):
        super().__init__(folder, *flags)
        self.client = redis.Redis(unix_socket_path=str(self.socket), decode_responses=True, socket_timeout=60)

    def command(self):
        address = ["--bind", "127.0.0.1", "--port", self.port, "--unixsocket", self.socket]
        return [REDIS_SERVER, *address, "--save", "", "--appendonly", "yes", "--appendfsync", "always"]

    def ping(self):
        self.client.ping()

    def highest(self, tag):
        value = self.client.get(f"id:{tag}")
        return value and int(value)

    def set_highest(self, tag, value):
        self.client.set(f"id:{tag}", value)

    def delete(self, tag):
        self.client.delete(f"id:{tag}")

    def take(self, tag):
        return [self.client.execute_command("INCR", f"id:{tag}")]

    def require_password(self, password):
        (example,) = doc_blocks("stores.md", "Redis", "text")
        rules = [word for word in example.split() if word[0] in "~+"]
        self.client.execute_command("ACL", "SETUSER", "ids", "reset", "on", f">{password}", *rules)
