"""Conventions of derivations: a correct text is accepted, and its variant with one error is not. Model-labelled."""

import pytest

from tests.grading.test_steps import get_final_verdict

SHAPES = {"X": "n x d", "A": "n x n", "w": "d", "y": "n"}
# A derivation with `@@` as a placeholder, then a true and a false text for it.
CASES = {
    "recurrence_unrolled": ("T(n) = 2T(n/2) + n\n= 2(2T(n/4) + n/2) + n\n= 8T(n/8) + @@n", "3", "4"),
    "recurrence_with_two_calls": ("F(n) = F(n-1) + F(n-2)\n= @@F(n-2) + F(n-3)", "2", "3"),
    "recurrence_with_initial_value": ("given f(n) = n f(n-1)\ngiven f(0) = 1\nf(3) = @@", "6", "0"),
    "even_function": ("assume f(x) = f(-x)\nf(1) @@ f(-1) = 0", "-", "+"),
    "operator_derivative": ("y = x^2\nD_x y = @@x", "2", "3"),
    "derivative_at_a_point": ("y = e^(3x)\ny'(0) = 3\ny''(0) = @@", "9", "3"),
    "second_gradient": ("L = w^4\n∇²L = @@w^2", "12", "4"),
    "gradient_over_its_function": ("∇_θ log Z = ∇_θ Z / Z\n= (@@/Z) ∇_θ Z", "1", "2"),
    "gradient_of_a_mean": ("∇_θ (1/m) Σ_{i=1}^m L(x_i, θ)\n= (@@/m) Σ_{i=1}^m ∇_θ L(x_i, θ)", "1", "2"),
    "gradient_after_differential": ("l = x^2\ndl = 2x dx\nso the derivative is @@x", "2", "3"),
    "curvature_after_solving": ("L = (w-a)^2\nSetting 2(w-a) = 0\nw = a\nL'' = @@", "2", "1"),
    "implicit_differentiation": ("x^2 + y^2 = r^2\n2x + 2y dy/dx = 0\ndy/dx = @@x/y", "-", ""),
    "error_named_e": ("e = y - t\nL = e^2/2\ndL/dy = @@e", "", "2"),
    "error_function_named_e": ("E(w) = (w-a)^2\n∂E/∂w = @@(w-a)", "2", ""),
    "energy": ("Z(θ) = Σ_x exp(−E(x,θ))\n∇_θ log Z(θ) = @@Σ_x exp(−E(x,θ)) ∇_θ E(x,θ)/Z(θ)", "−", ""),
    "defined_logarithm": ("log L = k log p + m log(1-p)\nd log L/dp = k/p @@ m/(1-p)", "-", "+"),
    "second_value": ("mu = 3\nsigma^2 = 4\nmu^2 + sigma^2 = @@", "13", "11"),
    "second_moment": ("E[X] = 2\nVar(X) = 3\nE[X^2] = @@", "7", "5"),
    "named_calculation": ("α = log(p)\nZ = e^α + e^(2α)\n= p + p^@@", "2", "3"),
    "partials_of_lagrangian": ("L(x,y,λ) = x y + λ(x + y - 2)\ny + λ = 0\nx @@ λ = 0\nx = y", "+", "-"),
    "answer_with_parameter": ("5y - 10c = 0\n5y = 10c\nthe answer is @@c", "2", "5"),
    "list_of_root_values": ("x^2 - 5x + 6 = 0\nso the roots are 2 and @@", "3", "4"),
    "negative_value_after_be": ("2z = -6k\nso z must be @@3k", "-", ""),
    "pronoun_after_reason": ("x^2 + 1\nSince x^2 ≥ 0, this is at least @@", "1", "2"),
    "sum_without_brackets": ("J = Σ_{i=1}^m y_i p + (1-y_i) p^2\ndJ/dp = Σ_{i=1}^m y_i + @@(1-y_i) p", "2", ""),
    "sum_from_zero": ("∂/∂θ_j Σ_{i=0}^d θ_i x_i = @@_j", "x", "θ"),
    "delta_of_label": ("∂/∂z_k (z_y - Σ_{j=1}^K z_j) = δ_{yk} @@ 1", "-", "+"),
    "autoregressive_chain_rule": ("log p(y_1, …, y_T | x) = Σ_{t=@@}^T log p(y_t | y_{<t}, x)", "1", "2"),
    "coefficient_in_mean": ("E_p[a f(x) + b]\n= a E_p[f(x)] + @@b", "", "a "),
    "bellman_equation": ("v(s) = Σ_a π(a|s) (r(s,a) + γ v(s))\n= Σ_a π(a|s) r(s,a) + @@v(s)", "γ ", ""),
    "log_partition": (
        "A(η) = log ∫ h(x) exp(η T(x)) dx\nA'(η) = (∫ @@h(x) exp(η T(x)) dx)/(∫ h(x) exp(η T(x)) dx)",
        "T(x) ",
        "",
    ),
    "logarithm_of_kernel": ("p(w|t) ∝ exp(-(t - wx)^2)\nln p(w|t) = @@(t - wx)^2 + const", "-", ""),
    "mean_of_maximum": ("assume X, Y random\nE[max(X,Y)]\n@@ max(E[X], E[Y])", "≥", "≤"),
    "degenerate_inequality_solved": ("(x-1)^2 ≤ 0\nx = @@", "1", "2"),
    "degenerate_inequality_assumed": ("@@log(x) ≥ x - 1\nlog(x) + 1 ≥ x", "assume ", ""),
    "derivative_by_variance": ("L = -n log(σ²) - S/σ²\n∂L/∂σ² = -n/σ² + S/σ⁴ = 0\nσ̂² = @@S/n", "", "2"),
    "variance_as_parameter": ("L(μ, σ²) = -log(σ²) - (x-μ)²/σ²\n∂L/∂μ = @@(x-μ)/σ²", "2", ""),
    "variance_in_python": ("L = -S/sigma**2\ndL/d(sigma**2) = @@S/sigma**4", "", "2*"),
    "derivative_by_log_deviation": ("L = σ^2/2 - log σ\n\\frac{\\partial L}{\\partial \\log σ} = σ^2 @@ 1", "-", "+"),
    "minimum_over_variance": ("assume S > 0\nσ̂² = argmin_{σ²} (log σ² + S/σ²)\n= @@S", "", "2"),
    "variance_as_integral": ("assume σ > 0\nVar[x] = ∫ (x - @@μ)^2 N(x|μ,σ^2) dx\n= σ^2", "", "2"),
    "model_with_parameter_subscript": ("∇_θ (h_θ(x) - y)^2\n= @@(h_θ(x) - y) ∇_θ h_θ(x)", "2", "3"),
    "model_with_two_arguments": ("∇_θ (Q_θ(s,a) - y)^2\n= @@(Q_θ(s,a) - y) ∇_θ Q_θ(s,a)", "2", "3"),
    "entry_of_parameter": ("∂/∂θ_j f(θ)^2\n= @@ f(θ) ∂/∂θ_j f(θ)", "2", "3"),
    "composed_models": ("∇_θ log(1 - D(G(z)))\n= @@∇_θ D(G(z))/(1 - D(G(z)))", "-", ""),
    "inner_derivative_of_undefined_names": ("∂/∂w (y - a)^2\n= @@(y - a) ∂/∂w (y - a)", "2", "5"),
    "primes_of_undefined_names": ("d/dx (u v)\n= u' v @@ u v'", "+", "-"),
    "gradient_of_undefined_terms": ("∇_w Σ_{i=1}^n L_i\n= @@Σ_{i=1}^n ∇_w L_i", "", "2"),
    "gradient_of_undefined_loss": ("∇_θ J(θ) = ∇_θ (y - f(θ))^2\n= @@2(y - f(θ)) f'(θ)", "-", ""),
    "parameter_names_a_family": (
        "h_θ(x) = Σ_{i=0}^d θ_i x_i\nJ(θ) = (h_θ(x) - y)^2/2\n∂J/∂θ_j = (h_θ(x) - y) @@_j",
        "x",
        "θ",
    ),
    "newton_step_from_taylor_model": (
        "f(x) ≈ f(a) + f'(a)(x − a) + ½f''(a)(x − a)²\nf'(a) + @@f''(a)(x − a) = 0\nx = a − f'(a)/f''(a)",
        "",
        "2",
    ),
    "derivative_of_normal_cdf": ("d/dx (x Φ(x))\n= Φ(x) + @@Φ'(x)", "x ", ""),
    "list_of_substituted_values": ("o = n + 2p - k\nPlugging in n = 32, p = 1, k = 3 gives o = @@", "31", "30"),
    "maximum_of_sum": ("max_a (Q(a) + R(a))\n@@ max_a Q(a) + max_a R(a)", "≤", "≥"),
    "difference_of_maxima": ("|max_a f(a) - max_a g(a)|\n@@ max_a |f(a) - g(a)|", "≤", "≥"),
    "power_tail": ("assume a > 1\n∫_1^∞ a x^(−a) dx\n= a/(a @@ 1)", "−", "+"),
    "comparison_after_means": ("2x > 6\nwhich means x is greater than @@", "3", "4"),
    "comparison_without_subject": ("p(1-p)\n= 1/4 - (p - 1/2)^2\n不超过 1/@@", "4", "5"),
    "compound_subject": ("2 = 4η\nso the best step size is η = 1/@@", "2", "4"),
    "iterated_integral_of_entropy": ("H[y|x] = @@∬ p(y,x) ln p(y|x) dydx", "-", ""),
    "silu": ("F.silu(x)\n= x / (1 + torch.exp(@@x))", "-", ""),
    "compared_expressions": ("a^2 + b^2 ≥ @@ab\na^2 + b^2 - @@ab ≥ 0", "2", "3"),
    "derivative_by_subscript": ("d/dt (x_t^2)\n= @@ dx_t/dt", "2x_t", "0"),
    "chain_rule_as_first_line": ("∂L/∂w = (∂L/∂z)(@@)\n= (@@)(∂L/∂z)", "∂z/∂w", "∂w/∂z"),
    "sum_of_a_constant": ("Σ_{i=1}^n p/n\n= (1/n) Σ_{i=1}^n p\n= @@p", "", "n"),
    "named_log_likelihood": ("L(θ) = Π_{i=1}^m e^{-h_i}\nℓ(θ) = log L(θ)\n= @@Σ_{i=1}^m h_i", "-", ""),
    "subscript_as_label": ("L = -log σ(r_w - r_l)\n∂L/∂r_w = -σ(@@)", "r_l - r_w", "r_w - r_l"),
    "labels_in_a_constraint": ("p_w + p_l = 1\np_w = @@p_l", "1 - ", ""),
    "member_defined_from_first": ("x_t = a x_0 + b\nx_t - x_0 = @@", "(a-1)x_0 + b", "0"),
    "precision_solved_for_variance": ("1/σ_N^2 = 1/τ^2 + N/σ^2\nσ_N^2 = σ^2 τ^2/(@@τ^2 + σ^2)", "N ", ""),
    "log_odds_model": ("log(P(Y=1|x)/(1 - P(Y=1|x))) = wx\nP(Y=1|x) = σ(@@wx)", "", "-"),
    "subscripted_function": ("(h_1(x) + h_2(x))^2\n= h_1(x)^2 + h_2(x)^2 + @@h_1(x) h_2(x)", "2", ""),
    "subscripted_function_in_sum": ("Σ_{j=1}^N α_t(j) b\n= b Σ_{j=1}^N @@α_t(j)", "", "j "),
    "constraint_solved_for_budget": ("given C = N D\nL = A/N + λ(N D - C)\n∂L/∂N = -A/N² + @@D", "λ", "0 "),
    "family_of_functions": ("f_k(x) = w_k x + b\nf_1(x) - f_2(x) = (w_1 @@ w_2) x", "-", "+"),
    "primes_of_subscripted_functions": ("d/dx (f_1(x) f_2(x))\n= f_1'(x) f_2(x) @@ f_1(x) f_2'(x)", "+", "-"),
    "loss_of_one_example": ("L_i(w) = (y_i - w x_i)^2\n∂L_i/∂w = @@2x_i(y_i - w x_i)", "-", ""),
    "score_as_first_line": ("∇_θ f(θ) = @@ ∇_θ log f(θ)\n= @@ f'(θ)/f(θ)", "f(θ)", "2"),
    "beta_function_as_first_line": ("B(a,b) = Γ(a)Γ(b)/Γ(@@)\nB(a,b)Γ(@@) = Γ(a)Γ(b)", "a+b", "a+b+1"),
    "normal_cdf_as_first_line": ("Φ(x) = (1 + erf(x@@))/2\nΦ(0) = 1/2", "/√2", ""),
    "gradient_of_action_value": ("∇_θ Σ_a π(a|s) Q(s,a)\n= Σ_a (Q(s,a) ∇_θ π(a|s) @@ π(a|s) ∇_θ Q(s,a))", "+", "-"),
    "mean_over_data_sets": ("E_D[(f(x;D)-y)^2] = (E_D[f(x;D)]-y)^2 @@ E_D[(f(x;D)-E_D[f(x;D)])^2]", "+", "-"),
    "two_primes_in_latex": ("y = x^3\ny^{\\prime\\prime} = @@x", "6", "3"),
    "bounded_below": ("(x²+2)²\n= x^4 + 4x² + 4\nThis is bounded below by @@", "4", "5"),
    "integral_evaluates_to": ("∫_0^a x dx\n= a^2 - a^2/2\nThe integral evaluates to a^2/@@", "2", "3"),
    "sum_with_no_index": ("Σ (x_i + y_i)\n= Σ x_i + @@Σ y_i", "", "2"),
    "sigma_between_matrices": ("A = U Σ V^T\n2A = @@U Σ V^T", "2", "3"),
    "declared_factor_e": ("assume E > 0\nE x + E y = @@E (x + y)", "", "2"),
    "prime_of_defined_name": ("h = tanh(z)\n(h²)' = 2h@@", "·(1 - h²)", ""),
    "second_derivative_by_defined_name": ("h = 2z\nd²/dh² (h³) = @@h", "6", "24"),
    "bold_matrices": (r"\mathbf{A}(\mathbf{B} + \mathbf{C}) = @@ + \mathbf{A}\mathbf{C}", "AB", "BA"),
    "product_of_transposes_in_code": ("(A @ B).T\n= B.T @@ A.T", "@", "*"),
    "constant_term_with_no_bounds": ("Σ_i (x_i - μ)^2\n= Σ_i x_i^2 - 2μ Σ_i x_i @@ Σ_i μ^2", "+", "-"),
    "largest_eigenvalue_as_scalar": ("λ_max (a + b)\n= λ_max a + @@λ_max b", "", "2"),
    "sigma_as_symbol": ("Σ x + Σ\n= Σ·(x + @@)", "1", "2"),
    "gradient_of_two_objectives": ("∇_θ (L + R) = ∇_θ L + @@∇_θ R", "", "2"),
}
ARRAY_CASES = {
    "gradient_step_to_first_order": ("f(w − η∇f(w)) ≈ f(w) @@ η‖∇f(w)‖²", "−", "+"),
    "gradient_of_undefined_scalar": ("∇_w (a - b)^2\n= @@(a - b) ∇_w a", "2", "3"),
    "dot_of_transposed_vector": ("np.@@\n= w w^T", "outer(w, w)", "dot(w, w.T)"),
    "hessian": ("L = ‖Xw − y‖²\n∇²L = @@XᵀX", "2", ""),
    "least_squares_label": ("XᵀXw = Xᵀy\nw_{LS} = @@(XᵀX)⁻¹Xᵀy", "", "2"),
    "elementwise_power": ("A^{⊙2} = A @@ A", "⊙", ""),
    "cited_inequality": ("yᵀAy\n≤ ‖y‖ ‖Ay‖@@   (Cauchy–Schwarz)", "", "/2"),
}
REJECTED_CASES = {
    "gradient_of_integrand": "∇_θ ∫ p_θ(x) f(x) dx\n= ∫ f(x) ∇_θ p_θ(x) dx - ∫ p_θ(x) ∇_θ f(x) dx",
    "gradient_of_normalizer": "∇_θ (log p_θ(x) + log Z)\n= ∇_θ log p_θ(x) - ∇_θ log Z",
    "objective_without_its_variable": "argmax_θ Σ_{i=1}^n log p(x_i)\n= argmin_θ Σ_{i=1}^n log p(x_i)",
    "optimum_of_bare_name": "argmax_θ L\n= argmin_θ L",
    "integral_of_bare_names": "∫_a^b f g dx\n= f ∫_a^b g dx",
    "sum_of_bare_names": "Σ_{i=1}^n (y - ŷ)^2\n= (Σ_{i=1}^n (y - ŷ))^2/n",
    "factor_moved_out_of_bare_sum": "Σ x_i y_i\n= x_i Σ y_i",
    "bare_sum_of_bare_names": "Σ xy\n= xΣy",
    "bare_product_as_factor": "Π c x_i\n= c Π x_i",
    "prediction_as_constant": "∂/∂w (y − ŷ)²\n= 0",
    "regularizer_as_constant": "∇_θ (L + R) = ∇_θ L",
    "unicode_bold_matrices": "𝐀𝐁\n= 𝐁𝐀",
    "vectors_with_arrows": r"(\vec a \cdot \vec b)^2 = (\vec a \cdot \vec a)(\vec b \cdot \vec b)",
    "prime_without_the_inner_derivative": "d/dx (y²) = 2yy'\n(e^y)' = e^y",
    "dependence_as_a_product": "y = y(x)\nx y = y",
    "mean_of_bare_name": "E_{a~π}[Q]\n= Q",
    "integral_over_subscript": "∫_0^1 x_t dt\n= x_t",
    "limit_over_subscript": "lim_{n→∞} a_n\n= a_n",
    "product_rule_without_a_term": "d/dx (u v)\n= u dv/dx",
    "functions_equal_at_a_point": "f(c) = g(c)\nf'(c) = g'(c)",
    "fixed_point_differentiated": "f(a) = a\nf'(a) = 1",
    "point_equation_moved": "f(x_1) = g(x_1)\nf(b) = g(b)",
    "reversed_minimax": "max_x min_y f(x,y)\n≥ min_y max_x f(x,y)",
    "real_part_as_factor": "Re(zw)\n= Re(z) w",
    "necessary_and_sufficient": "x = 2\nA necessary and sufficient condition is x^2 = 4",
    "inequality_inside_relu": "assume X random\nrelu(E[X^4] - 100 E[X^2]^2)\n= 0",
    "entry_of_undeclared_vector": "∂/∂w_j (w x - y)^2\n= 3(w x - y) ∂/∂w_j (w x)",
    "reversed_tangent_bound": "e^x ≤ 1 + x\ne^x - 1 ≤ x",
    "reversed_jensen": "assume X random\nE[X^2] ≤ E[X]^2\nE[X^2] - E[X]^2 ≤ 0",
    "reversed_am_gm": "a^2 + b^2 ≤ 2ab\n(a-b)^2 ≤ 0",
    "partial_as_gradient": "f = x^2 + y^2\n∇f = 2x",
    "partial_as_laplacian": "f(a,b) = a^2 + b^2\n∇²f(a,b) = 2",
    "equation_at_one_point": "assume x = 0\nassume f(x) = f(2x)\nf(3) = f(6)",
    "euler_number_redefined": "ln(x) = 1\ne = 2x\nx = e/2",
    "brackets_of_sum_dropped": "Σ_{i=1}^n (a_i + b_i)\n= Σ_{i=1}^n a_i + b_i",
    "derivative_under_new_name": "y = σ(x)\ng = y(1+y)\n= y + y^2",
    "history_as_previous_member": "p(x_t|x_{<t}) = p(x_t|x_{t-1})",
}
UNDECIDED_CASES = {
    "gradient_by_undeclared_vector": "L = Σ_{i=1}^d w_i^2\n∇_w L = 2w",
    "gradient_inside_a_mean": "∇_θ E[f]\n= E[∇_θ f]",
    "undefined_partition_function": "∇_θ log Z = ∇_θ log(1 + e^θ)",
    "recurrence_unrolled_k_times": "T(n) = T(n-1) + 1\nT(n) = T(n-k) + k",
    "second_equation": "x + y = 10\nx - y = 2\n2x = 12",
    "factor_moved_out_of_expectation": "EXY\n= X EY",
    "factor_moved_out_of_spelled_sum": "\\Sigma x_i y_i\n= x_i \\Sigma y_i",
    "factor_moved_out_of_mean": "mean xy\n= x mean y",
    "maximum_of_a_scalar": "max(-x)\n= -max(x)",
    "maximum_over_a_subscript": "max(-x_i)\n= -max(x_i)",
    "largest_eigenvalue_as_factor": "λ_max(-A)\n= -λ_max(A)",
    "variance_of_undeclared_array": "np.var(x)\n= np.mean(x**2) - np.mean(x)**2",
    "raw_second_moment": "E[X] = 2\nE[X^2] = 5\nVar(X) = 1",
    "sides_with_different_symbols": "x^2 + y^2 = r^2\nx^2 = r^2 - y^2",
}


@pytest.mark.quick_sample(20)
@pytest.mark.parametrize("name", [*CASES, *ARRAY_CASES])
def test_only_the_correct_text_is_accepted(name):
    template, true_text, false_text = (CASES | ARRAY_CASES)[name]
    options = {"shapes": SHAPES} if name in ARRAY_CASES else {}
    verdict = get_final_verdict(template.replace("@@", true_text), **options)
    assert verdict.status == "correct", verdict.message
    assert not get_final_verdict(template.replace("@@", false_text), **options).accepted


@pytest.mark.parametrize("text", REJECTED_CASES.values(), ids=REJECTED_CASES)
def test_error_is_not_excused_by_a_convention(text):
    assert not get_final_verdict(text).accepted


@pytest.mark.parametrize("text", UNDECIDED_CASES.values(), ids=UNDECIDED_CASES)
def test_possible_premise_is_not_refuted(text):
    assert get_final_verdict(text).status == "undecided"


@pytest.mark.parametrize(
    ("text", "expected"), [("np.power(A, 2)", "A^{⊙2}"), ("A.pow(-1)", "A^{⊙−1}"), ("A^2", "A²"), ("A^-1", "A⁻¹")]
)
def test_elementwise_power_is_shown_unlike_matrix_power(text, expected):
    assert get_final_verdict(text, shapes=SHAPES).read_as == expected
