"""From neighbours and p_LM to one distribution over numerals, its ranking and its calibration."""
