from api.endpoints import Endpoint

ENDPOINTS: tuple[Endpoint, ...] = ()
