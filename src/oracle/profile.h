// The arithmetic that a backend declares, by operator and by type. Its text is a list of declarations:
//
//     tf32                                      # a preset: default, tf32, half or directml
//     approximate-tanh, one-pass-variance       # allowances, for every operator
//     CONVOLUTION: winograd=4
//     GEMM CONVOLUTION FLOAT16: accumulator=float16
//
// A line break or a semicolon ends a declaration, and all that match an operator add up. Letter case does not matter.
#pragma once

#include "core/desc.h"
#include "model/allowances.h"

namespace dmlref::oracle {

class Profile {
public:
    /// Float32 arithmetic with Direct3D's accuracy.
    Profile() = default;
    /// The same allowances for all operators and types.
    explicit Profile(model::Allowances allowances);

    /// Throws InvalidArgument, which names the line, the word and what may stand there.
    static Profile parse(std::string_view text);
    /// The presets and the allowances, for a command's help.
    static std::string help();

    /// Allows all that either does.
    Profile operator|(const Profile& other) const;

    /// A declaration with types holds for a desc that has a tensor of one of them.
    model::Allowances inForce(const OperatorDesc& desc) const;

    /// One line that `parse` takes; "default" when nothing is declared.
    std::string text() const;

private:
    struct Declaration {
        /// Empty for all.
        std::vector<OperatorType> operators;
        /// 0 for all.
        TypeSet types = 0;
        model::Allowances allowances;
    };

    void add(Declaration declaration);
    void parseDeclaration(std::string_view text, const std::string& place);

    std::vector<Declaration> declarations_;
};

} // namespace dmlref::oracle
