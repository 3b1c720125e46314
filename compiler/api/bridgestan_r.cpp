// The same functions for R's .C(), which passes everything by pointer. R copies strings, so a message comes
// back twice: as text, and as the address to free.
#include "api/bridgestan.hpp"

extern "C" {

void bs_version_R(int* major, int* minor, int* patch) {
  *major = bs_major_version;
  *minor = bs_minor_version;
  *patch = bs_patch_version;
}

void bs_model_construct_R(char** data, int* seed, bs_model** model, char** error, void** address) {
  *model = bs_model_construct(*data, *seed, error);
  *address = *model ? nullptr : *error;
}

void bs_rng_construct_R(int* seed, bs_rng** rng, char** error, void** address) {
  *rng = bs_rng_construct(*seed, error);
  *address = *rng ? nullptr : *error;
}

void bs_model_destruct_R(bs_model** model) { bs_model_destruct(*model); }
void bs_rng_destruct_R(bs_rng** rng) { bs_rng_destruct(*rng); }
void bs_free_error_msg_R(void** address) { bs_free_error_msg(static_cast<char*>(*address)); }
void bs_name_R(bs_model** model, const char** name) { *name = bs_name(*model); }
void bs_model_info_R(bs_model** model, const char** info) { *info = bs_model_info(*model); }
void bs_param_unc_names_R(bs_model** model, const char** names) { *names = bs_param_unc_names(*model); }
void bs_param_unc_num_R(bs_model** model, int* count) { *count = bs_param_unc_num(*model); }

void bs_param_names_R(bs_model** model, int* transformed, int* generated, const char** names) {
  *names = bs_param_names(*model, *transformed, *generated);
}

void bs_param_num_R(bs_model** model, int* transformed, int* generated, int* count) {
  *count = bs_param_num(*model, *transformed, *generated);
}

void bs_param_constrain_R(bs_model** model, int* transformed, int* generated, const double* point,
                          double* values, bs_rng** rng, int* status, char** error, void** address) {
  // Without generated quantities there need be no generator behind `rng`.
  *status =
      bs_param_constrain(*model, *transformed, *generated, point, values, *generated ? *rng : nullptr, error);
  *address = *status ? *error : nullptr;
}

void bs_param_unconstrain_R(bs_model** model, const double* values, double* point, int* status, char** error,
                            void** address) {
  *status = bs_param_unconstrain(*model, values, point, error);
  *address = *status ? *error : nullptr;
}

void bs_param_unconstrain_json_R(bs_model** model, const char** json, double* point, int* status,
                                 char** error, void** address) {
  *status = bs_param_unconstrain_json(*model, *json, point, error);
  *address = *status ? *error : nullptr;
}

void bs_log_density_R(bs_model** model, int* propto, int* jacobian, const double* point, double* value,
                      int* status, char** error, void** address) {
  *status = bs_log_density(*model, *propto, *jacobian, point, value, error);
  *address = *status ? *error : nullptr;
}

void bs_log_density_gradient_R(bs_model** model, int* propto, int* jacobian, const double* point,
                               double* value, double* gradient, int* status, char** error, void** address) {
  *status = bs_log_density_gradient(*model, *propto, *jacobian, point, value, gradient, error);
  *address = *status ? *error : nullptr;
}

void bs_log_density_hessian_R(bs_model** model, int* propto, int* jacobian, const double* point,
                              double* value, double* gradient, double* hessian, int* status, char** error,
                              void** address) {
  *status = bs_log_density_hessian(*model, *propto, *jacobian, point, value, gradient, hessian, error);
  *address = *status ? *error : nullptr;
}

void bs_log_density_hessian_vector_product_R(bs_model** model, int* propto, int* jacobian,
                                             const double* point, const double* vector, double* value,
                                             double* product, int* status, char** error, void** address) {
  *status =
      bs_log_density_hessian_vector_product(*model, *propto, *jacobian, point, vector, value, product, error);
  *address = *status ? *error : nullptr;
}
}
