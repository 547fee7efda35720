"""YuniKorn's REST API."""
