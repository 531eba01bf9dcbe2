"""What the jobs do on a simulated or real device. Only a job with such a backend imports this."""
