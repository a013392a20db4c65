"""Works beside Frigate: takes over its cameras, and names its people. See docs/migrating.md."""

from streamrec.frigate.cameras import FrigateCamera, list_cameras

__all__ = ["FrigateCamera", "list_cameras"]
