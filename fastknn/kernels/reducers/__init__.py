"""What to keep of finished distances. No reducer knows the metric, the engine or the order of arrival."""
