//! The rules for which a dossier's evidence can be of use. None of them is met by it alone.

use serde::Serialize;

use crate::{Phrase, say};

#[derive(Serialize)]
pub struct Reference {
    source: Phrase,
    subject: Phrase,
    /// The numbers of the checklist's points that bear on it.
    points: &'static [u8],
    /// Whether the guard's audit log does too.
    audit: bool,
}

pub fn all() -> [Reference; 6] {
    let entry = |source, subject, points, audit| Reference { source, subject, points, audit };
    [
        entry(
            say!("AI Act (EU) 2024/1689, Article 12(1)", "KI-Verordnung (EU) 2024/1689, Artikel 12 Absatz 1"),
            say!(
                "A high-risk system must be able to log events automatically.",
                "Ein Hochrisiko-System muss Ereignisse automatisch protokollieren können."
            ),
            &[5],
            true,
        ),
        entry(
            say!("AI Act (EU) 2024/1689, Article 15(5)", "KI-Verordnung (EU) 2024/1689, Artikel 15 Absatz 5"),
            say!(
                "A high-risk system must withstand third parties who try to alter its use, outputs or performance.",
                "Ein Hochrisiko-System muss Versuchen Dritter standhalten, seine Verwendung, Ausgaben oder Leistung zu verändern."
            ),
            &[3, 4, 6, 7],
            false,
        ),
        entry(
            say!("GDPR (EU) 2016/679, Article 28(1)", "DSGVO (EU) 2016/679, Artikel 28 Absatz 1"),
            say!(
                "A processor must give sufficient guarantees. This bears on a vendor who processes personal data for you.",
                "Ein Auftragsverarbeiter muss hinreichende Garantien bieten. Das betrifft Anbieter, die personenbezogene Daten für Sie verarbeiten."
            ),
            &[2, 5],
            false,
        ),
        entry(
            say!("GDPR (EU) 2016/679, Article 32(1)(d)", "DSGVO (EU) 2016/679, Artikel 32 Absatz 1 Buchstabe d"),
            say!(
                "Security measures are to be tested and evaluated regularly.",
                "Sicherheitsmaßnahmen sind regelmäßig zu überprüfen und zu bewerten."
            ),
            &[1, 3, 4, 5, 6],
            true,
        ),
        entry(
            say!("NIS2 (EU) 2022/2555, Article 21(2)(d)", "NIS2 (EU) 2022/2555, Artikel 21 Absatz 2 Buchstabe d"),
            say!(
                "Essential and important entities must manage the security of their supply chain.",
                "Wesentliche und wichtige Einrichtungen müssen die Sicherheit ihrer Lieferkette steuern."
            ),
            &[1, 2, 5],
            false,
        ),
        entry(
            say!(
                "BSI, Generative AI Models: Opportunities and Risks for Industry and Authorities",
                "BSI, Generative KI-Modelle: Chancen und Risiken für Industrie und Behörden"
            ),
            say!(
                "Guidance for a risk analysis of your own, which covers indirect prompt injection.",
                "Eine Hilfe für die eigene Risikoanalyse, die auch indirekte Prompt Injection behandelt."
            ),
            &[3, 6],
            false,
        ),
    ]
}
