"""The default network: a frozen DINOv2 trunk that all sensors share, and a head for each sensor."""
