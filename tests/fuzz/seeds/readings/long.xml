<nvidia_smi_log><gpu><uuid>GPU-1</uuid><gpu_power_readings><power_draw>312.50 W</power_draw></gpu_power_readings></gpu></nvidia_smi_log>
