"""Two ClickHouses: the current engine behind a stand-in for HTTP, and the machine's own, real server."""

import functools
import itertools
import os
import shutil
import sys
from urllib.parse import quote

import httpx

from evals.rig.processes import free_port
from tests.support import chdb_server
from tests.support.chdb_server import PASSWORD
from tests.support.servers import Server


class Clickhouse(Server):
    def url(self, user, database):
        return f"clickhouse://{user}:{quote(PASSWORD, safe='')}@127.0.0.1:{self.port}/{database}"

    def run(self, script, database="default", **settings):
        """Runs statements as the owner, and returns the last one's lines."""
        with httpx.Client(auth=("owner", PASSWORD), timeout=120, trust_env=False, verify=False) as client:
            for sql in filter(str.strip, script.split(";\n")):
                options = {"database": database, **settings}
                response = client.post(f"http://127.0.0.1:{self.port}/", params=options, content=sql)
                assert response.status_code == 200, f"{sql[:200]}: {response.text}"
        return response.text.splitlines()


class Current(Clickhouse):
    def __init__(self):
        super().__init__("chdb")
        self._numbers = itertools.count()
        self.start(sys.executable, "-P", chdb_server.__file__, self.folder, self.port)

    def load(self, script, is_nullable=True):
        """Columns are usually nullable unless they say otherwise, as in other engines."""
        database = f"db{next(self._numbers)}"
        self.run(f"CREATE DATABASE {database}")
        self.run(script, database, data_type_default_nullable=int(is_nullable))
        return self.url(f"reader_{database}", database)


class Installed(Clickhouse):
    """Its logins are `owner`, and `frozen`, whose profile has readonly = 1."""

    def __init__(self):
        super().__init__("clickhouse")
        login = f"<password>{PASSWORD}</password><networks><ip>127.0.0.1</ip></networks><quota>default</quota>"
        (path := self.folder / "config.xml").write_text(f"""<yandex><logger><console>1</console></logger>
<listen_host>127.0.0.1</listen_host><http_port>{self.port}</http_port><tcp_port>{free_port()}</tcp_port>
<path>{self.folder}/</path><mark_cache_size>5368709120</mark_cache_size><users_config>{path}</users_config>
<timezone>UTC</timezone><profiles><default/><frozen><readonly>1</readonly></frozen></profiles><quotas><default/></quotas>
<users><default>{login}<profile>default</profile></default><owner>{login}<profile>default</profile></owner>
<frozen>{login}<profile>frozen</profile></frozen></users></yandex>""")
        self.start(shutil.which("clickhouse-server", path=f"{os.environ['PATH']}:/usr/sbin"), f"--config-file={path}")


current, installed = functools.cache(Current), functools.cache(Installed)
