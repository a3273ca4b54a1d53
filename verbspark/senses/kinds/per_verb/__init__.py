"""A Chinese restaurant process for each verb (Kawahara, Peterson & Palmer 2014)."""
