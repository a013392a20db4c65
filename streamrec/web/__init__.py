"""The web page and its HTTP API. docs/web.md and docs/api.md describe them."""

from streamrec.web.access import link, picture_link

__all__ = ["link", "picture_link"]
