import json
from pathlib import Path

import idmint
from django.core.wsgi import get_wsgi_application

application = get_wsgi_application()

# A preloading master then forks with a connection, and with IDs in its buffer.
Path("preloaded.json").write_text(json.dumps([idmint.NextId("snowflake")() for _ in range(20)]))
