"""Why a job is pending or failed, and the fix."""
