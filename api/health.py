from starlette.applications import Starlette

from api.services import Services


def install(app: Starlette, services: Services) -> None:
    pass
