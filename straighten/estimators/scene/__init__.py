"""What a picture shows: the two networks, straight lines and the horizon."""
