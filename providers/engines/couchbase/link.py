"""One cluster connection, whose requests the query service holds to reading."""

import re
from datetime import timedelta
from typing import Any

from couchbase import cluster, exceptions
from couchbase.auth import PasswordAuthenticator
from couchbase.options import ClusterOptions, QueryOptions, TLSVerifyMode

from providers.core.endpoints import endpoint
from providers.core.errors import ReadingUnavailable, StatementFailed, TimedOut, Unreachable
from providers.core.linked import Timed
from providers.core.tags import RUN_ID
from providers.core.urls import ServerUrl, no_answer, wrong_login

_CONNECT_SECONDS = 5.0
_DENIED = 13014


class Link(Timed):
    def __init__(self, url: ServerUrl, seconds: float) -> None:
        self.bucket, self.login = url.database, url.user
        place = endpoint(url, (11210, 11207), [11207], secure=url.scheme == "couchbases")
        if not (url.user and url.password and self.bucket):
            raise Unreachable("The URL is incomplete; write it as couchbase://user:password@host/bucket.")
        self.begin(seconds)
        options = ClusterOptions(
            PasswordAuthenticator(url.user, url.password, cert_path=place.authorities),
            tls_verify=TLSVerifyMode.PEER if place.verifies else TLSVerifyMode.NONE,
            bootstrap_timeout=timedelta(seconds=min(_CONNECT_SECONDS, seconds * 0.8)),
        )
        try:  # the hosts stay as written, since a name with no port is looked up as an SRV record
            self._cluster = cluster.Cluster(f"couchbase{'s' * place.is_secure}://{url.hosts or place.host}", options)
        except exceptions.AuthenticationException:
            raise wrong_login(url) from None
        except exceptions.CouchbaseException:
            raise no_answer(url) from None

    def rows(self, statement: str, seconds: float | None = None) -> list[Any]:
        """`$bucket` stands for the connection's bucket."""
        left = self.allowance()
        options = QueryOptions(
            read_only=True,
            timeout=timedelta(seconds=min(left, seconds or left)),
            client_context_id=f"dbsleuth {RUN_ID.get()}".strip(),
            named_parameters={"bucket": self.bucket},
        )
        try:
            return list(self._cluster.query(statement, options).rows())
        except (
            exceptions.TimeoutException,
            exceptions.AmbiguousTimeoutException,
            exceptions.UnAmbiguousTimeoutException,
        ):
            raise TimedOut from None
        except exceptions.ServiceUnavailableException:
            raise Unreachable("No node of this cluster runs the query service; add it to one.") from None
        except exceptions.CouchbaseException as error:
            if isinstance(error, exceptions.AuthenticationException) or re.search(rf"\b{_DENIED}\b", str(error)):
                raise ReadingUnavailable(
                    "This login may not read that: GRANT query_system_catalog TO the_login;"
                ) from None
            raise StatementFailed(f"The query service refused a read of ours ({type(error).__name__}).") from None

    def close(self) -> None:
        self._cluster.close()
