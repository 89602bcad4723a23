"""The API server takes every object of upstream's charts. It needs SPARKEKS_CHART_MIRROR."""
