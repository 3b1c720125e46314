real prior_count() {
  return 2;
}
