/* The standard normal distribution. */
#pragma once

/* The z for which the distribution has `confidence` of its mass between -z and z. */
double normal_two_sided(double confidence);
