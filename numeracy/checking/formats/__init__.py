"""Documents as they are saved. Each format is one module with a `read`, imported when a file needs it."""
