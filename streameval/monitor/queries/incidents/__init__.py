"""The figures of incidents and false alarms."""
