"""The choice of a route. Nothing here touches the data."""
