//! What a facilitator's reason for saying no means. The reasons are an open set, and are matched by their endings.

use crate::machine::payment::Code;

/// Reasons that lie with one payment, and are given before any transaction is sent.
const OF_THE_PAYMENT: [(&str, Code); 29] = [
    ("insufficient_funds", Code::InsufficientFunds),
    ("insufficient_balance", Code::InsufficientFunds),
    ("allowance_required", Code::InsufficientFunds),
    ("signature", Code::InvalidSignature),
    ("signature_address", Code::InvalidSignature),
    ("undeployed_smart_wallet", Code::InvalidSignature),
    ("recipient_mismatch", Code::InvalidSignature),
    ("valid_before", Code::ExpiredPayment),
    ("valid_after", Code::ExpiredPayment),
    ("payment_expired", Code::ExpiredPayment),
    ("deadline_expired", Code::ExpiredPayment),
    ("not_yet_valid", Code::ExpiredPayment),
    ("nonce_already_used", Code::DuplicateNonce),
    ("invalid_nonce", Code::DuplicateNonce),
    ("invalid_network", Code::NetworkMismatch),
    ("network_mismatch", Code::NetworkMismatch),
    ("chain_id_mismatch", Code::NetworkMismatch),
    ("value_mismatch", Code::InvalidAmount),
    ("amount_mismatch", Code::InvalidAmount),
    ("payment_amount", Code::InvalidAmount),
    ("authorization_value", Code::InvalidAmount),
    ("authorization_value_too_low", Code::InvalidAmount),
    ("exceeds_amount", Code::InvalidAmount),
    ("kyt_risk_detected", Code::SettlementFailed),
    ("from_address_kyt", Code::SettlementFailed),
    ("self_send_not_allowed", Code::SettlementFailed),
    ("facilitator_mismatch", Code::SettlementFailed),
    ("simulation_failed", Code::SettlementFailed),
    ("transaction_simulation", Code::SettlementFailed),
];

/// Reasons for which it will refuse every payment to this merchant.
const OF_THE_MERCHANT: [(&str, Code); 6] = [
    ("amount_too_low", Code::InvalidAmount),
    ("to_address_kyt", Code::SettlementFailed),
    ("request_blocked_by_location", Code::SettlementFailed),
    ("payment_method_required", Code::SettlementFailed),
    ("unsupported_scheme", Code::SettlementFailed),
    ("invalid_payment_requirements", Code::SettlementFailed),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Meaning {
    RefusesPayment(Code),
    RefusesMerchant(Code),
    /// It may pass, and a transaction may have been sent.
    Unclear,
}

/// `status` is the reply's HTTP status. `in_x402_form` is false for the error of a gateway in front of the facilitator.
pub fn meaning(reason: &str, status: u16, in_x402_form: bool) -> Meaning {
    let among = |known: &[(&str, Code)]| known.iter().find(|(ending, _)| reason.ends_with(ending)).map(|it| it.1);
    let turned_away = match status {
        301..=308 | 401..=403 => true,
        400 | 404 | 405 | 422 => !in_x402_form,
        _ => false,
    };
    match (among(&OF_THE_PAYMENT), among(&OF_THE_MERCHANT)) {
        (Some(code), _) => Meaning::RefusesPayment(code),
        (_, Some(code)) => Meaning::RefusesMerchant(code),
        _ if turned_away => Meaning::RefusesMerchant(Code::SettlementFailed),
        _ => Meaning::Unclear,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_cannot_have_sent_a_transaction_is_a_refusal() {
        let merchant = Meaning::RefusesMerchant(Code::SettlementFailed);
        let payment = Meaning::RefusesPayment;
        for (reason, status, in_x402_form, expected) in [
            ("invalid_exact_evm_payload_undeployed_smart_wallet", 400, true, payment(Code::InvalidSignature)),
            ("invalid_exact_evm_payload_authorization_from_address_kyt", 403, true, payment(Code::SettlementFailed)),
            ("invalid_exact_evm_payload_authorization_to_address_kyt", 400, true, merchant),
            ("unauthorized", 401, false, merchant),
            ("invalid_request", 400, false, merchant),
            ("invalid_payload", 400, true, Meaning::Unclear),
            ("invalid_exact_evm_transaction_failed", 200, true, Meaning::Unclear),
            ("", 429, false, Meaning::Unclear),
            ("", 502, false, Meaning::Unclear),
        ] {
            assert_eq!(meaning(reason, status, in_x402_form), expected, "{reason} with {status}");
        }
    }
}
