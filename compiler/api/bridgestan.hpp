// The C interface of BridgeStan 2.9. A function that can fail returns -1 or null, and if `error` is not null
// leaves a message there for bs_free_error_msg.
#pragma once

#include <cstddef>

struct bs_model;
struct bs_rng;

extern "C" {

extern const int bs_major_version;
extern const int bs_minor_version;
extern const int bs_patch_version;

/// `data` is JSON text, a path that ends in ".json", or empty or null for none.
bs_model* bs_model_construct(const char* data, unsigned seed, char** error);
void bs_model_destruct(bs_model* model);
void bs_free_error_msg(char* error);
bs_rng* bs_rng_construct(unsigned seed, char** error);
void bs_rng_destruct(bs_rng* rng);
/// For all models of this library. Null restores standard output.
int bs_set_print_callback(void (*callback)(const char* text, std::size_t size), char** error);

const char* bs_name(const bs_model* model);
const char* bs_model_info(const bs_model* model);
const char* bs_param_names(const bs_model* model, bool transformed, bool generated);
const char* bs_param_unc_names(const bs_model* model);
int bs_param_num(const bs_model* model, bool transformed, bool generated);
int bs_param_unc_num(const bs_model* model);

int bs_param_constrain(const bs_model* model, bool transformed, bool generated, const double* point,
                       double* values, bs_rng* rng, char** error);
int bs_param_unconstrain(const bs_model* model, const double* values, double* point, char** error);
int bs_param_unconstrain_json(const bs_model* model, const char* json, double* point, char** error);
int bs_param_initialize(const bs_model* model, const char* json, bs_rng* rng, double radius, int tries,
                        bool jacobian, double* point, char** error);

// Constants are kept whatever `propto` says.
int bs_log_density(const bs_model* model, bool propto, bool jacobian, const double* point, double* value,
                   char** error);
int bs_log_density_gradient(const bs_model* model, bool propto, bool jacobian, const double* point,
                            double* value, double* gradient, char** error);
int bs_log_density_hessian(const bs_model* model, bool propto, bool jacobian, const double* point,
                           double* value, double* gradient, double* hessian, char** error);
int bs_log_density_hessian_vector_product(const bs_model* model, bool propto, bool jacobian,
                                          const double* point, const double* vector, double* value,
                                          double* product, char** error);
}
