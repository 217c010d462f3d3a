"""What every job needs: errors, files that survive a kill, progress, processes, devices and model loading."""
