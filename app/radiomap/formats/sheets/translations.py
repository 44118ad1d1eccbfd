"""Column names in European languages other than English."""

# Matched ignoring case, accents, spaces and punctuation. If a sheet has two names of a field, the earlier
# one wins.
TRANSLATED_ALIASES = {
    "x": "rechtswert ostwert",
    "y": "hochwert nordwert",
    "latitude": (
        "breitengrad geografischebreite breedtegraad latitudine breddegrad leveysaste "
        "szerokośćgeograficzna zeměpisnášířka широта"
    ),
    "longitude": (
        "längengrad laengengrad geografischelänge lengtegraad longitudine længdegrad lengdegrad pituusaste "
        "długośćgeograficzna zeměpisnádélka долгота"
    ),
    "building": (
        "gebäude gebaeude gebouw bâtiment immeuble edificio prédio byggnad bygning rakennus budynek budova "
        "épület clădire здание корпус будівля"
    ),
    "floor": (
        "etage stockwerk geschoss stock ebene verdieping niveau planta piso andar piano våning våningsplan "
        "etasje kerros piętro kondygnacja patro podlaží poschodie emelet etaj этаж поверх όροφος"
    ),
    "room": (
        "raum raumname raumnummer raumnr zimmer zimmernummer kamer ruimte lokaal salle pièce chambre "
        "habitación sala aula cuarto cômodo divisão stanza rum rom lokale huone pokój pomieszczenie "
        "místnost miestnosť szoba terem helyiség încăpere комната помещение кімната δωμάτιο "
        "standort ort locatie lieu emplacement ubicación lugar localização luogo plats sted paikka "
        "lokalizacja miejsce zona"
    ),
    "device": (
        "gerät geraet apparaat toestel appareil dispositivo enhet enhed laite urządzenie zařízení устройство"
    ),
    "measured_at": (
        "zeitstempel zeitpunkt datumzeit datumuhrzeit uhrzeit zeit tijdstip tijd horodatage dateheure heure "
        "temps fechahora fechayhora datahora hora tiempo dataora orario ora tidpunkt tidspunkt tid klockslag "
        "aikaleima kellonaika aika godzina czas čas időpont idő время час ώρα"
    ),
    "date": "datum fecha data dato päivämäärä päivä pvm дата ημερομηνία",
    "bssid": "macadresse macadres adressemac direcciónmac endereçomac indirizzomac macadress adresmac",
    "ssid": "networkname netzwerkname netzname netwerknaam nomduréseau nombredered nomerete nazwasieci",
    "rssi": (
        "signalstärke signalstaerke signalpegel pegel signaalsterkte signaal puissance señal intensidad "
        "sinal segnale signalstyrka signalstyrke signaali sygnał сигнал"
    ),
    "frequency": "frequenz frequentie fréquence frecuencia frequência frequenza frekvens częstotliwość",
}
