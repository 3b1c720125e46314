level ~ normal(0, 1);
spread ~ normal(0, 1);
effect ~ normal(level, spread);
