"""What every learned method shares: windows over tracks, and calibration."""
